//! Making shell text of several lines fail with the first that does. Otherwise only the last would count.

/// `set -e` overlooks `! a` and `a && b`, which in a check are assertions too. Each is followed by a call that only repeats its
/// status, which `set -e` does not overlook, and which changes nothing under `set +e` or in a condition. No line moves.
pub fn failing_early(script: &str, is_a_check: bool) -> String {
    if script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).count() < 2 {
        return script.to_owned();
    }
    let (mut result, mut rest) = ("set -e; mission_status() { return $1; }; ".to_owned(), script);
    let mut is_in_a_block = false;
    while !rest.is_empty() {
        let (length, bare) = first_statement(rest);
        let counts = is_an_assertion(&bare, &mut is_in_a_block);
        result += &rest[..length];
        rest = &rest[length..];
        result.extend((is_a_check && !rest.is_empty() && counts).then_some("mission_status $?; "));
    }
    result
}

/// Indented, as in a loop, `a && b` is nearly always a short `if`. Where `b` is a block, the line that closes it counts.
fn is_an_assertion(bare: &str, is_in_a_block: &mut bool) -> bool {
    let mut words = bare.split([' ', '\t', ';']).filter(|word| !word.is_empty());
    let first = words.next().unwrap_or_default();
    let last = words.next_back().unwrap_or(first);
    let is_at_the_top = !bare.starts_with([' ', '\t']);
    let closes = is_at_the_top && (first.starts_with(['}', ')']) || ["done", "fi", "esac"].contains(&first));
    let is_overlooked = closes && std::mem::take(is_in_a_block) || first == "!" || is_at_the_top && bare.contains("&&");
    let opens = ["do", "then", "else", "in"].contains(&last) || last.ends_with(['{', '(']);
    *is_in_a_block |= is_overlooked && opens && !["if", "elif", "while", "until"].contains(&first);
    is_overlooked && !opens && !last.ends_with('&') && !bare.trim_end().ends_with(";;")
}

/// The length of the first line with all that continues it, here-documents too, and its text without quotations and comments.
fn first_statement(script: &str) -> (usize, String) {
    let (mut bare, mut closers, mut documents) = (String::new(), Vec::new(), Vec::new());
    let mut chars = script.char_indices().peekable();
    while let Some((at, c)) = chars.next() {
        match (closers.last(), c) {
            (Some(closer), _) if *closer == c => _ = closers.pop(),
            (Some('\''), _) => {}
            (_, '\\') => _ = chars.next(),
            (_, '$') if chars.next_if(|it| it.1 == '(').is_some() => closers.push(')'),
            (Some('"' | '`'), _) => {}
            (_, '\'' | '"' | '`') => closers.push(c),
            (Some(_), '(') => closers.push(')'),
            (_, '#') if at == 0 || script[..at].ends_with([' ', '\t', '\n', ';']) => {
                while chars.next_if(|it| it.1 != '\n').is_some() {}
            }
            (_, '<') if chars.next_if(|it| it.1 == '<').is_some() => {
                let word = script[at + 2..]
                    .trim_start_matches(['-', ' '])
                    .split([' ', '\n', ';', '|', '&', ')', '<', '>'])
                    .next();
                documents.extend(word.map(|word| word.replace(['\'', '"', '\\'], "")).filter(|word| !word.is_empty()));
            }
            (_, '\n') => {
                let mut lines = script[at + 1..].split_inclusive('\n');
                let mut end = at + 1;
                for last in documents.drain(..) {
                    _ = lines.by_ref().inspect(|line| end += line.len()).find(|line| line.trim() == last);
                }
                if closers.is_empty() && !bare.trim_end().ends_with('|') && !bare.trim_end().ends_with("&&") {
                    return (end, bare);
                }
                while chars.next_if(|it| it.0 < end).is_some() {}
            }
            (None, _) => bare.push(c),
            (Some(_), _) => {}
        }
        // A word that is all quotation is still a word.
        bare.extend((closers.is_empty() && ['\'', '"', '`', ')'].contains(&c)).then_some('_'));
    }
    (script.len(), bare)
}
