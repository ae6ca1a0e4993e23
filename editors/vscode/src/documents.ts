// Which documents the server has. It never sees one that is switched off, so that cannot become context.

import { languages, type NotebookCell, type TextDocument, workspace } from "vscode";
import {
  DidCloseTextDocumentNotification,
  DidOpenTextDocumentNotification,
  type LanguageClient,
  type Middleware,
  NotebookDocumentSyncRegistrationType,
} from "vscode-languageclient/node";
import { isEnabled, isLanguageOff } from "./settings";

export const DOCUMENTS = ["file", "untitled", "vscode-notebook-cell"].map((scheme) => ({ scheme }));

/** Why the server may not have this document, if it may not. */
export function whyWithheld(document: TextDocument): string | undefined {
  if (isLanguageOff(document)) return `Switched off for ${document.languageId}.`;
  if (!isEnabled(document)) return "Switched off for this folder.";
  if (!languages.match(DOCUMENTS, document))
    return "Suggestions come only in files, untitled files and notebook cells.";
  return undefined;
}

export function isServed(document: TextDocument): boolean {
  return !whyWithheld(document);
}

export function servedCells(cells: NotebookCell[]): NotebookCell[] {
  return cells.filter((cell) => isServed(cell.document));
}

export class Documents {
  private readonly open = new Set<TextDocument>();

  readonly middleware: Middleware = {
    didOpen: async (document, next) => {
      if (!isServed(document)) return;
      this.open.add(document);
      await next(document);
    },
    didChange: async (event, next) => (this.open.has(event.document) ? next(event) : undefined),
    didSave: async (document, next) => (this.open.has(document) ? next(document) : undefined),
    didClose: async (document, next) => (this.open.delete(document) ? next(document) : undefined),
  };

  /** Open what has been switched on, and close what has been switched off. */
  async followSettings(client: LanguageClient): Promise<void> {
    const sent: (Promise<void> | undefined)[] = [];
    for (const document of workspace.textDocuments) {
      if (isServed(document) === this.open.has(document)) continue;
      const feature = this.open.has(document)
        ? client.getFeature(DidCloseTextDocumentNotification.method)
        : client.getFeature(DidOpenTextDocumentNotification.method);
      sent.push(feature.getProvider(document)?.send(document)); // it passes cells over
    }
    const notebooks = client.getFeature(NotebookDocumentSyncRegistrationType.method);
    for (const notebook of workspace.notebookDocuments) {
      const sync = notebook.cellCount ? notebooks.getProvider(notebook.cellAt(0)) : undefined;
      const [had, wanted] = [
        sync?.getSynchronizedCells(notebook),
        servedCells(notebook.getCells()),
      ];
      if (had?.length === wanted.length && had.every((cell) => wanted.includes(cell))) continue;
      if (had) sent.push(sync?.sendDidCloseNotebookDocument(notebook));
      sent.push(sync?.sendDidOpenNotebookDocument(notebook));
    }
    await Promise.all(sent.filter((sending) => sending !== undefined));
  }
}
