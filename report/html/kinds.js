// Tells the program's own code from that of libraries, and Python from native code.

// In the name of the frame that a wall-clock report puts under a function that waits.
const WAIT_MARK = " [waits";
const PYTHON_MODULE = "[python]";
const PYTHON_LIBRARY_FILE = /\/(site|dist)-packages\/|\/lib(64)?\/python\d|^<frozen /;
// Headers and sources of libraries, whose code is compiled into the program.
const LIBRARY_FILE = /^\/usr\/(local\/)?(include|lib)\/|\/include\/c\+\+\/|^\/rustc\/|\/\.cargo\/|\/pkg\/mod\//;
const LIBRARY_FUNCTION = /^(<?(std|__gnu_cxx|__cxxabiv1|core|alloc)::|runtime\.)/;
// A shared library in a build folder is taken for a part of the program.
const INSTALLED_MODULE = /\/lib(32|64)?\/|^\[|^linux-vdso/;

// Sets `isPython` and `isLibrary`. Under Python frames, the program's file is only the interpreter.
function classifyFrames(frames, program) {
  for (const frame of frames) frame.isPython = frame.module === PYTHON_MODULE;
  const isInterpreter = frames.some(({ isPython }) => isPython) && /^python/.test(baseName(program));
  for (const frame of frames) {
    const { fn, file, module, isPython } = frame;
    const isInLibrary = module === program ? isInterpreter : INSTALLED_MODULE.test(module);
    frame.isLibrary = isPython
      ? PYTHON_LIBRARY_FILE.test(file)
      : isInLibrary || LIBRARY_FILE.test(file) || LIBRARY_FUNCTION.test(fn);
  }
}

// Names in brackets without a library are not code.
function kindOf({ fn, module, isPython, isLibrary }) {
  if (fn.startsWith("[") && !module) return null;
  if (fn.includes(WAIT_MARK)) return "wait";
  if (isPython) return isLibrary ? "pythonLibrary" : "python";
  return isLibrary ? "library" : "own";
}

function isOwn(frame) {
  return ["own", "python"].includes(kindOf(frame));
}
