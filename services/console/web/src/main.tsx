import "./shell/prefetch";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/ui.css";

import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";

import { queryClient } from "./api/queryClient";
import { App } from "./shell/App";

const root = document.getElementById("root");
if (root)
  createRoot(root).render(
    <QueryClientProvider client={queryClient}>
      <App />
    </QueryClientProvider>,
  );
