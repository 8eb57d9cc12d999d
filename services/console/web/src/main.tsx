import "./ahead";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/ui.css";

import { createRoot } from "react-dom/client";

import { App } from "./shell/App";

const root = document.getElementById("root");
if (root) createRoot(root).render(<App />);
