// The script inside a report's file.
import { drawPlots } from "./plots.js";

drawPlots(document);
