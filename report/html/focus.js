// The keyboard's focus in parts of the page that are made anew. An element's data-key says which
// new element takes its place.

// If that element is gone, the focus goes to the nearest part that can hold it.
function keepingFocus(redraw) {
  const before = document.activeElement;
  const parts = [];
  for (let node = before; (node = node?.parentElement?.closest("[tabindex]")); ) parts.push(node);
  redraw();
  const isUsable = (node) => node.isConnected && !node.disabled && !node.closest("[hidden]");
  const hasMoved = ![before, document.body].includes(document.activeElement);
  if (!before || isUsable(before) || hasMoved) return;
  const twins = [...document.querySelectorAll("[data-key]")].filter(
    ({ dataset }) => dataset.key === before.dataset.key,
  );
  [...twins, ...parts].find(isUsable)?.focus({ preventScroll: true });
}

// Tab passes a long list in one step, and the arrow keys move within it.
function makeOneTabStop(list) {
  const buttons = [...list.querySelectorAll("button")];
  let stop = list.querySelector("[aria-current=true] button") ?? buttons[0];
  for (const button of buttons) button.tabIndex = button === stop ? 0 : -1;
  for (const button of buttons) {
    button.onfocus = () => {
      stop.tabIndex = -1;
      (stop = button).tabIndex = 0;
    };
  }
  list.onkeydown = (event) => {
    const at = buttons.indexOf(event.target);
    const to = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: buttons.length - 1 }[event.key];
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    buttons[to]?.focus();
  };
  return list;
}
