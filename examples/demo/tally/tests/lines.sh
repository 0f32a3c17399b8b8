expect lines 'one\ntwo\n' 2
