import { defineConfig } from "vite";

// `npm run dev` reads from a running server, such as `fleetwatch demo`.
const server = { target: process.env.FLEETWATCH_URL ?? "http://127.0.0.1:8080", ws: true };

export default defineConfig({
  build: {
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    target: "es2023",
    reportCompressedSize: false,
    // TanStack Query's "use client" is for server rendering, which the console has none of.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  server: { proxy: { "^/(api/|auth/|loki/|prometheus/|tempo/|signin\\?)": server } },
});
