// What a search matches.

// Names are full of brackets, dots and stars, so text is taken as it stands wherever it occurs: in
// a name, or else in a file or library. Only then is it a regular expression, but never if it is
// all in brackets, as [clang] is. Case counts only if the text has capitals.
// Returns the numbers of the names, and a few words on how they matched.
function searchFor(view, text) {
  const ignoresCase = text === text.toLowerCase();
  const holds = (name) => (ignoresCase ? name.toLowerCase() : name).includes(text);
  const found = (test, how) => {
    const entries = view.functions.filter(test);
    return { matches: new Set(entries.map(({ number }) => number)), how };
  };

  const inNames = found(({ name }) => holds(name), "");
  // A name that only another card or thread has is still a name.
  if (inNames.matches.size || view.profile.frames.some(({ fn }) => holds(fn))) return inNames;
  const inPlaces = found(({ frame }) => holds(formatFullPlace(frame)), " by file");
  if (inPlaces.matches.size || /^\[[^\]]*\]$/.test(text)) return inPlaces;
  try {
    const pattern = new RegExp(text, ignoresCase ? "i" : "");
    return found(({ name }) => pattern.test(name), " as a regular expression");
  } catch {
    return inNames;
  }
}
