/* How the library asks the hprof program for the source lines of a leak report's frames.
 *
 * Every field is text that ends in a zero byte. The program reads questions from its standard
 * input: module path, build ID, file offset in decimal, ELF symbol; the second and last may be
 * empty. It writes FRAME_PROTOCOL_GREETING, then for each question in turn its frames, innermost
 * first, and an empty field. A frame is: name to show, short name, full name, file, line. */
#pragma once

/* An option, because PPROF_PATH may name a pprof, which would take a plain word for a URL. */
#define FRAME_PROTOCOL_OPTION "--name-frames"
#define FRAME_PROTOCOL_GREETING "hprof frames 2"
