// Tells the program's own code from that of libraries, and Python from native code.

// In the name of the frame that a wall-clock report puts under a function that waits.
const WAIT_MARK = " [waits";
const PYTHON_MODULE = "[python]";
const PYTHON_LIBRARY_FILE = /\/(site|dist)-packages\/|\/lib(64)?\/python\d|^<frozen /;
// Headers and sources of libraries, whose code is compiled into the program.
const LIBRARY_FILE = /^\/usr\/(local\/)?(include|lib)\/|\/include\/c\+\+\/|^\/rustc\/|\/\.cargo\/|\/pkg\/mod\//;
const LIBRARY_FUNCTION = /^(<?(std|__gnu_cxx|__cxxabiv1|core|alloc)::|runtime\.)/;
// The one frame that stands for hprof's allocator in a CPU profile.
const ALLOCATOR_FUNCTION = /^(malloc|realloc|free|operator (new|delete))$/;
// Where package managers put libraries, and the compilers' own libraries wherever they lie.
const PACKAGED_MODULE = new RegExp([
  "^(/usr)?/lib(32|64)?/", "^/(nix|gnu)/store/", "^/snap/", "^\\[", "^linux-vdso",
  "/((site|dist)-packages|lib-dynload|node_modules|vcpkg_installed|\\.conan2?)/",
  "/(ld-linux[^/]*|lib(c|m|pthread|gcc_s|gomp|stdc\\+\\+|c\\+\\+(abi)?|python3[^/]*))\\.so[^/]*$",
].join("|"));
// Sources of libraries that conda-forge built with debug information.
const PACKAGED_SOURCE = /\/conda-bld\/|\/feedstock_root\/|^\/usr\/local\/src\/conda\//;

// The shared objects that are not the user's. One in a `lib` folder that no package manager owns is
// the user's if it has lines of its own source, or lies in the program's tree.
function libraryModules(frames, program, isInterpreter) {
  const isOwnSource = (file) => file.startsWith("/") && !LIBRARY_FILE.test(file) && !PACKAGED_SOURCE.test(file);
  const withSource = new Set(frames.filter(({ file }) => isOwnSource(file)).map(({ module }) => module));
  const tree = program.replace(/(\/s?bin)?\/[^/]*$/, "/");
  const isInTree = (module) => !isInterpreter && !["/", "/usr/"].includes(tree) && module.startsWith(tree);
  const isLibrary = (module) => PACKAGED_MODULE.test(module) ||
    (/\/lib(32|64)?\//.test(module) && !withSource.has(module) && !isInTree(module));
  const modules = [...new Set(frames.map(({ module }) => module))];
  return new Set(modules.filter((module) => (module === program ? isInterpreter : isLibrary(module))));
}

// Sets `isPython` and `isLibrary`. Under Python frames, the program's file is only the interpreter.
function classifyFrames(frames, program) {
  for (const frame of frames) frame.isPython = frame.module === PYTHON_MODULE;
  const isInterpreter = frames.some(({ isPython }) => isPython) && /^python/.test(baseName(program));
  const libraries = libraryModules(frames, program, isInterpreter);
  for (const frame of frames) {
    const { fn, file, module, isPython } = frame;
    frame.isLibrary = isPython
      ? PYTHON_LIBRARY_FILE.test(file)
      : libraries.has(module) || LIBRARY_FILE.test(file) || LIBRARY_FUNCTION.test(fn) ||
        (!module && ALLOCATOR_FUNCTION.test(fn));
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
