// The page's address, such as #/jobs/7?state=failed. A view keeps its place there, so that reload and Back do.

export function currentAddress() {
    const [path, ...rest] = location.hash.split("?");
    return { path: path || "#/", query: new URLSearchParams(rest.join("?")) };
}

/** Returns a parameter of the address, or "" if it has none of that name. */
export function parameter(/** @type {string} */ name) {
    return currentAddress().query.get(name) ?? "";
}

/**
 * Changes parameters, and leaves the view on show. An empty value removes its parameter.
 * @param {Record<string, string>} changes
 * @param {boolean} [replaces] Whether Back skips the old address, as it should while somebody types.
 */
export function setParameters(changes, replaces = false) {
    const { path, query } = currentAddress();
    for (const [name, value] of Object.entries(changes)) value ? query.set(name, value) : query.delete(name);
    const text = query.toString().replaceAll("%2C", ",");
    history[replaces ? "replaceState" : "pushState"](null, "", text ? `${path}?${text}` : path);
}
