// VS Code asks for one cursor's suggestion, and Tab inserts it at all of them.

import { type InlineCompletionItem, type Selection, type TextDocument, window } from "vscode";

type Offers = InlineCompletionItem[];

/** With several cursors, one line fits them all if each stands in the same text. */
export function fittingEveryCursor(document: TextDocument, offers: Offers): Offers {
  const editor = window.activeTextEditor;
  if (editor?.document !== document || editor.selections.length === 1) return offers;
  const places = new Set(editor.selections.map((selection) => textAround(document, selection)));
  return offers.filter(
    ({ insertText }) =>
      places.size === 1 && typeof insertText === "string" && !insertText.includes("\n"),
  );
}

function textAround(document: TextDocument, { start, end }: Selection): string {
  const before = document.lineAt(start).text.slice(0, start.character);
  return `${before.trimStart()}\n${document.lineAt(end).text.slice(end.character)}`;
}
