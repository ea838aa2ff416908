/** Resolves a package from this directory. The peers have a separate package.json, so that bench/ can import "quantwasm". */
export const importPeer = (name) => import(name);
