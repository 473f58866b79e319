# From the commented settings file to roff. A comment belongs to the setting below it, if there is one.

function paragraph() {
    if (comment) printf "%s\n%s", has_paragraph++ ? ".PP" : ".SH DESCRIPTION", comment
    comment = ""
}

/^# / { comment = comment plain(substr($0, 3)) "\n"; next }
/^$/ { paragraph(); next }
{ sub(/^#/, "") }
/^\[/ { print ".SS " plain($0); next }
{
    if (!has_setting++) print ".SH SETTINGS"
    printf ".TP\n%s\n%s", bold($0), comment
    comment = ""
}

END { print ".SH PERSONAL MODE"; printf "%s", comment }
