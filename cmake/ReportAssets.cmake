# Compiles the HTML report's style sheet and script into the program.
