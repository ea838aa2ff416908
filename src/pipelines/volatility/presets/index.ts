import { defaultPreset } from "./default.js";
import { publishedPreset } from "./published.js";

export const PRESETS = { default: defaultPreset, published: publishedPreset };
