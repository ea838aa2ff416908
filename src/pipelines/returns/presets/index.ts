import type { PresetName } from "../../../training/options.js";
import { DEFAULT_PRESET } from "./default.js";
import type { ReturnsPreset } from "./preset.js";
import { PUBLISHED_PRESET } from "./published.js";

export const PRESETS: Readonly<Record<PresetName, ReturnsPreset>> = {
  default: DEFAULT_PRESET,
  published: PUBLISHED_PRESET,
};
