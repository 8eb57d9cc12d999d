import { autocompletion, closeBrackets } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, insertNewline } from "@codemirror/commands";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView, keymap, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { PromQLExtension } from "@prometheus-io/codemirror-promql";
import { useEffect, useRef } from "react";

const COLOURS = HighlightStyle.define([
  { tag: tags.string, color: "var(--good)" },
  { tag: tags.number, color: "var(--warning)" },
  { tag: tags.labelName, color: "var(--repair)" },
  { tag: [tags.function(tags.variableName), tags.keyword], color: "var(--accent)" },
  { tag: tags.comment, color: "var(--muted)" },
]);

const THEME = EditorView.theme({
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "13px/1.55 var(--mono)" },
  ".cm-content": { caretColor: "var(--text) !important" },
  // CodeMirror's own underline is a data: URL, which the policy forbids.
  ".cm-lintRange": { backgroundImage: "none !important", textDecoration: "underline wavy var(--critical)" },
  ".cm-placeholder": { color: "var(--muted)" },
  ".cm-tooltip.cm-tooltip": { border: "1px solid var(--edge)", background: "var(--surface)" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li[aria-selected]": {
    background: "var(--accent)",
    color: "var(--on-accent)",
  },
});

interface Props {
  query: string;
  onRun: (query: string) => void;
}

/** Completes metrics, labels, their values and functions. Enter runs the query, and Shift with Enter breaks the line. */
export function PromqlEditor({ query, onRun }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const latest = useRef(onRun);
  /** What was typed outlives the editor, which is destroyed while the page is hidden behind the sign-in. */
  const kept = useRef({ query: "", doc: "" });
  useEffect(() => {
    latest.current = onRun;
  });
  const run = () => {
    latest.current(view.current?.state.doc.toString().trim() ?? "");
    return true;
  };

  useEffect(() => {
    if (!host.current) return undefined;
    // In a shadow root CodeMirror adopts its style sheets. Elsewhere it writes a <style>, which the policy forbids.
    const root = host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" });
    const promql = new PromQLExtension().setComplete({ remote: { url: "/prometheus", httpMethod: "GET" } });
    const editor = new EditorView({
      root,
      parent: root,
      doc: kept.current.doc,
      extensions: [
        keymap.of([{ key: "Enter", run, shift: insertNewline }, ...defaultKeymap, ...historyKeymap]),
        [history(), autocompletion({ icons: false }), closeBrackets(), bracketMatching()],
        [promql.asExtension(), syntaxHighlighting(COLOURS), THEME, EditorView.lineWrapping],
        placeholder("A metric's name, or any PromQL"),
        EditorView.contentAttributes.of({ "aria-label": "PromQL query" }),
      ],
    });
    view.current = editor;
    const saved = kept.current;
    return () => {
      saved.doc = editor.state.doc.toString();
      editor.destroy();
    };
  }, []);
  useEffect(() => {
    const editor = view.current;
    if (!editor || kept.current.query === query) return;
    kept.current.query = query;
    if (editor.state.doc.toString().trim() === query) return;
    editor.dispatch({ changes: { from: 0, to: editor.state.doc.length, insert: query } });
  }, [query]);

  return (
    <div className="row">
      <div ref={host} className="promql" />
      <button className="primary" onClick={run}>
        Run
      </button>
    </div>
  );
}
