# Text that roff shows as it is, so that a command can be copied from the page.
function plain(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/~/, "\\(ti", text)
    return "\\&" text
}

function bold(text) {
    return "\\fB" plain(text) "\\fR"
}
