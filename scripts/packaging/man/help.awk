# From one --help to roff. `command` is empty for the program itself.

function usage_lines(   i) {
    for (i = 1; i <= usages; i++) print (i > 1 ? ".br\n" : "") bold(usage[i])
}

# What comes before the first list is held back, since a man page has the usage first.
function open_page() {
    if (is_open++) return
    print command ? ".SS " command : ".SH SYNOPSIS"
    usage_lines()
    printf "%s\n%s", command ? ".PP" : ".SH DESCRIPTION", introduction
}

function end_example() {
    if (in_example) print ".EE\n.RE"
    in_example = 0
}

/^$/ { end_example(); follows_gap = 1; next }
/^Usage: / || (usages && !follows_gap && /^       [^ ]/) { usage[++usages] = substr($0, 8); follows_gap = 0; next }
!usages { introduction = introduction (NR > 1 && /^ / ? ".br\n" plain($0) "\n.br" : plain($0)) "\n"; next }
{ open_page() }

/^[A-Z][^.]*:$/ {
    heading = substr($0, 1, length($0) - 1)
    is_plain_list = heading == "Options" || heading == "Positionals"
    if (!command) print ".SH " toupper(heading == "Positionals" ? "Arguments" : heading)
    else if (!is_plain_list) print ".PP\n" plain($0)
    if (heading ~ /^Example/) { print ".RS 4\n.EX"; in_example = 1 }
    next
}

in_example { print plain(substr($0, 3)); next }
command && /^  -h,--help / { next }
/^   / { sub(/^ +/, ""); print plain($0); next }

# An entry's text starts after a gap, or else at a word with a capital that is followed by a small letter.
/^  / {
    entry = substr($0, 3)
    cut = match(entry, /  | [A-Z][a-z]/) ? RSTART : length(entry) + 1
    text = substr(entry, cut)
    sub(/^ +/, "", text)
    print ".TP\n" bold(substr(entry, 1, cut - 1))
    if (text) print plain(text)
    next
}

{ print (follows_gap ? ".PP\n" : "") plain($0); follows_gap = 0 }

END { open_page(); end_example() }
