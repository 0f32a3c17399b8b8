//! File operations on paths that a job may have replaced with links.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::process;

/// Seconds and nanoseconds. Unlike a modification time, a program cannot set it.
pub type ChangeTime = (i64, i64);

pub fn get_change_time(path: &Path) -> Option<ChangeTime> {
    path.symlink_metadata().ok().map(|metadata| (metadata.ctime(), metadata.ctime_nsec()))
}

/// Returns the paths of the entries of `directory`, or none if it cannot be read.
pub fn list_directory(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Returns whether a parent directory of `path`, which is relative to `root`, is a symbolic link.
pub fn is_beyond_symlink(root: &Path, path: &Path) -> bool {
    path.ancestors().skip(1).any(|parent| root.join(parent).is_symlink())
}

/// Returns whether `path` is a directory, and not a link to one.
pub fn is_real_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

/// Returns the content of `path` if it is a regular file, and not a link or a pipe.
pub fn read_regular_file(path: &Path) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(fs::Metadata::is_file).and_then(|_| fs::read(path).ok())
}

/// Removes the file, link or directory at `path`, if there is one.
pub fn remove_path(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            // Go, for one, makes the directories of its module cache read-only.
            make_directories_writable(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

fn make_directories_writable(path: &Path) {
    if is_real_directory(path) && fs::set_permissions(path, fs::Permissions::from_mode(0o700)).is_ok() {
        list_directory(path).for_each(|entry| make_directories_writable(&entry));
    }
}

/// Makes `path`, which is relative to `root`, a directory. It replaces any file or link on the way.
pub fn create_directory_within(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let mut directory = root.to_owned();
    for name in path {
        directory.push(name);
        if !is_real_directory(&directory) {
            let _ = fs::remove_file(&directory);
            fs::create_dir_all(&directory)?;
        }
    }
    Ok(directory)
}

/// Makes `path` a regular file with `content` that only its owner can read. A reader finds the old file or the new.
pub fn ensure_file(path: &Path, content: &[u8]) -> io::Result<()> {
    if read_regular_file(path).as_deref() == Some(content) {
        return Ok(());
    }
    if is_real_directory(path) {
        remove_path(path)?;
    }
    write_atomically(path, content)
}

/// Renames a new file with `content` over `path`, whose directory must exist.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().expect("a file has a parent"))?;
    file.write_all(content)?;
    Ok(file.persist(path).map(drop)?)
}

/// Makes `path` a regular file with `content`, in place where it is one already.
/// That is not atomic, but costs far less than a rename, and leaves the directory unchanged.
pub fn overwrite_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let existing = File::options().write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok();
    let is_own = |file: &File| file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.nlink() == 1);
    let mut file = match existing.filter(is_own) {
        Some(file) => file,
        None => remove_path(path).and_then(|()| File::create_new(path))?,
    };
    file.write_all(content)?;
    file.set_len(content.len() as u64)
}

/// Makes `path` a link to `target`. Another thread or process may be doing the same.
pub fn ensure_symlink(path: &Path, target: &Path) -> io::Result<()> {
    let is_correct = || fs::read_link(path).is_ok_and(|current| current == target);
    if is_correct() {
        return Ok(());
    }
    let result = remove_path(path).and_then(|()| std::os::unix::fs::symlink(target, path));
    result.or_else(|error| if is_correct() { Ok(()) } else { Err(error) })
}

/// Replaces `target` with a copy of the file or link `source`, keeping its mode and modification time.
pub fn copy_file(source: &Path, target: &Path) -> io::Result<()> {
    remove_path(target)?;
    let metadata = source.symlink_metadata()?;
    if metadata.is_symlink() {
        return std::os::unix::fs::symlink(fs::read_link(source)?, target);
    }
    fs::copy(source, target)?;
    File::open(target)?.set_modified(metadata.modified()?)
}

/// Copies `source` with its times and links, sharing blocks where the file system can. A failure leaves no `target`.
pub fn copy_tree(source: &Path, target: &Path) -> bool {
    let is_complete = !source.is_symlink()
        && process::capture(process::command("cp").arg("-a").args([source, target]), None)
            .is_ok_and(|output| output.status.success());
    if !is_complete {
        let _ = remove_path(target);
    }
    is_complete
}
