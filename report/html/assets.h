/* The page's source files, which `embed` turns into strings at build time. */
#pragma once

extern const unsigned char page_markup[]; /* Up to where the style and the scripts go */
extern const unsigned char page_style[];
extern const unsigned char page_script[];
