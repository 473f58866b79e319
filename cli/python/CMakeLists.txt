# With the prefix /usr, this is where Debian's python3 looks.
install(DIRECTORY htcgrid DESTINATION lib/python3/dist-packages COMPONENT client
        PATTERN __pycache__ EXCLUDE)
