// Builds elements. Strings only ever become text nodes, which is what keeps users' names and cells harmless.

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);
const isAttributes = (value) => value?.constructor === Object;

function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    // A property, so that `refill` can move it. One that returned false would cancel the click.
    if (name === "onclick") element.onclick = (event) => void value(event);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/** `h("a.button", {href}, "Text")`. Attributes are optional; children that are false or null are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  return dress(element, isAttributes(children[0]) ? children.shift() : {}, children);
}

export const svg = (tag, attributes, ...children) =>
  dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

function merge(old, fresh) {
  if (old.open && fresh.nodeName === "DETAILS") fresh.open = true;
  if (!old.cloneNode().isEqualNode(fresh.cloneNode())) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) return;
  old.onclick = fresh.onclick;
  refill(old, [...fresh.childNodes]);
}

/** Like `fill`, but keeps the elements that are as before, and with them the focus, the scrolling and a click. */
export function refill(element, ...children) {
  const [old, fresh] = [[...element.childNodes], [...h("", children).childNodes]];
  fresh.forEach((node, index) => (old[index] ? merge(old[index], node) : element.append(node)));
  old.slice(fresh.length).forEach((node) => node.remove());
  return element;
}
