// Describing elements, and bringing the document into line with a description. What stays the same is left
// alone, so that focus, selection and scrolling outlast an update. A string only ever becomes a text node.

/** @typedef {{ tag: string, attributes: Record<string, any>, children: Content[] }} VirtualElement */
/** @typedef {VirtualElement | Element | string | false | null | undefined | ContentList} Content */
/** @typedef {{ length: number, [index: number]: Content }} ContentList */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, VirtualElement>} */
const drawnFrom = new WeakMap();

/**
 * @param {string} selector A tag and its classes, such as "a.button.primary".
 * @param {Record<string, any>} attributes Also `key`, which tells a row from its neighbours; handlers such as
 *     `onclick`; and `style` as an object. One that is false or null is left out.
 * @param {Content[]} children
 * @returns {VirtualElement}
 */
export function h(selector, attributes = {}, ...children) {
    const [tag, ...classes] = selector.split(".");
    const className = [...classes, attributes.class].filter(Boolean).join(" ") || null;
    return { tag, attributes: { ...attributes, class: className }, children };
}

/** Creates a real element, which the caller keeps to render into or to place in other content. */
export function create(/** @type {VirtualElement} */ virtual) {
    return /** @type {HTMLElement} */ (update(document.createElement(virtual.tag), virtual));
}

export function byId(/** @type {string} */ id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Makes these the children of `parent`.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function render(parent, ...content) {
    const unused = new Set(/** @type {Iterable<Node>} */ (parent.childNodes));
    const wanted = flatten(content).map(child => {
        const node = nodeFor(child, parent, unused);
        unused.delete(node);
        return node;
    });
    for (const node of unused) parent.removeChild(node);
    wanted.forEach((node, position) => {
        const there = parent.childNodes[position] ?? null;
        if (there !== node) parent.insertBefore(node, there);
    });
}

/** @returns {(VirtualElement | Element | string)[]} */
function flatten(/** @type {Content} */ content) {
    if (Array.isArray(content)) return content.flatMap(flatten);
    return content ? [/** @type {VirtualElement | Element | string} */ (content)] : [];
}

/**
 * @param {VirtualElement | Element | string} child
 * @param {Element} parent
 * @param {Set<Node>} unused
 * @returns {Node}
 */
function nodeFor(child, parent, unused) {
    if (child instanceof Element) return child;
    if (typeof child === "string") {
        const node = find(unused, other => other instanceof Text) ?? new Text();
        if (node.nodeValue !== child) node.nodeValue = child;
        return node;
    }
    const { tag, attributes } = child;
    const old = find(unused, other => {
        const virtual = drawnFrom.get(other);
        return virtual?.tag === tag && virtual.attributes.key === attributes.key;
    });
    const isSvg = tag === "svg" || parent.namespaceURI === SVG;
    const element = /** @type {HTMLElement} */ (
        old ?? (isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag))
    );
    update(element, child);
    drawnFrom.set(element, child);
    return element;
}

function find(/** @type {Set<Node>} */ nodes, /** @type {(node: Node) => boolean} */ matches) {
    for (const node of nodes) if (matches(node)) return node;
    return undefined;
}

function update(/** @type {HTMLElement} */ element, /** @type {VirtualElement} */ virtual) {
    const before = drawnFrom.get(element)?.attributes ?? {};
    for (const name of Object.keys({ ...before, ...virtual.attributes })) {
        const value = virtual.attributes[name] ?? false;
        if (name === "key" || value === (before[name] ?? false)) continue;
        if (name.startsWith("on")) {
            Object.assign(element, { [name]: value || null });
        } else if (value === false) {
            element.removeAttribute(name);
        } else if (name === "style") {
            Object.assign(element.style, value); // Our CSP forbids the style attribute.
        } else {
            element.setAttribute(name, value === true ? "" : value);
        }
    }
    render(element, virtual.children);
    return element;
}
