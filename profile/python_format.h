/* How a profile marks Python, for the writer and the report tool. */
#pragma once

/* The mapping of every line of Python. */
#define PYTHON_MAPPING_PATH "[python]"

/* A fact of the form START END PATH: these offsets in that file are an interpreter's own code. */
#define PYTHON_INTERPRETER_FACT "interpreter"
