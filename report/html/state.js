// What the page shows lives in the URL's fragment and nowhere else, so that a link, a reload and
// Back all work. Controls only change the state, and are drawn from it.

class State {
  #defaults;
  #onChange;
  #values;
  #wasTyped = false;

  constructor(defaults, onChange) {
    this.#defaults = new Map(Object.entries(defaults));
    this.#onChange = onChange;
    this.#read();
    addEventListener("popstate", () => {
      this.#read();
      onChange();
    });
  }

  #read() {
    this.#values = new URLSearchParams(location.hash.slice(1));
    this.#wasTyped = false;
  }

  // Null for a key that has no default and is not set.
  get(key) {
    return this.#values.get(key) ?? this.#defaults.get(key) ?? null;
  }

  isOn(key) {
    return this.get(key) === "1";
  }

  list(key) {
    return this.#values.getAll(key);
  }

  // The value if it is one of the choices, since anyone can edit a URL; otherwise the first.
  choice(key, choices) {
    return choices.includes(this.get(key)) ? this.get(key) : choices[0];
  }

  #setList(key, values) {
    this.#values.delete(key);
    for (const value of values) this.#values.append(key, value);
  }

  // Null restores a default. A run of typed changes is one step for Back.
  change(changes, { isTyped = false } = {}) {
    const before = this.#values.toString();
    for (const [key, value] of Object.entries(changes)) {
      if (value === null || value === this.#defaults.get(key)) this.#values.delete(key);
      else if (Array.isArray(value)) this.#setList(key, value);
      else this.#values.set(key, value);
    }
    if (this.#values.toString() === before) return;
    const replaces = isTyped && this.#wasTyped;
    this.#wasTyped = isTyped;
    this.#onChange();
    history[replaces ? "replaceState" : "pushState"](null, "", `#${this.#values}`);
  }
}
