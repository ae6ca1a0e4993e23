// Shows the server's next edit in place. Tab goes to it, and Tab again makes it.

import {
  commands,
  type DecorationOptions,
  type Range,
  Selection,
  type TextEditor,
  TextEditorRevealType,
  ThemeColor,
  window,
} from "vscode";

export interface NextEdit {
  range: Range;
  text: string;
  version: number;
}

export interface EditSource {
  nextEdit(editor: TextEditor): Promise<NextEdit | undefined>;
  dismissEdit(): void;
}

const REST_MS = 250;

export class NextEdits {
  private readonly old = window.createTextEditorDecorationType({
    backgroundColor: new ThemeColor("diffEditor.removedTextBackground"),
    textDecoration: "line-through",
  });
  private readonly added = window.createTextEditorDecorationType({
    after: { backgroundColor: new ThemeColor("diffEditor.insertedTextBackground") },
  });
  private readonly pointer = window.createTextEditorDecorationType({
    after: { color: new ThemeColor("editorGhostText.foreground"), margin: "0 0 0 3ch" },
  });
  private shown: { editor: TextEditor; edit: NextEdit } | undefined;
  private timer: NodeJS.Timeout | undefined;
  private turn = 0;

  constructor(private readonly source: EditSource) {}

  askSoon(delay = REST_MS): void {
    this.clear();
    this.timer = setTimeout(() => void this.ask(), delay);
  }

  clear(): void {
    clearTimeout(this.timer);
    this.turn++;
    if (!this.shown) return;
    for (const type of [this.old, this.added, this.pointer])
      this.shown.editor.setDecorations(type, []);
    this.shown = undefined;
    void commands.executeCommand("setContext", "foretype.hasNextEdit", false);
  }

  draw(): void {
    if (!this.shown) return;
    const { editor, edit } = this.shown;
    const cursor = editor.selection.active;
    const way = `${edit.range.start.line < cursor.line ? "↑" : "↓"} line ${edit.range.start.line + 1}`;
    const hint = isAt(editor, edit) ? "Tab applies" : `Tab jumps ${way}`;
    const written = edit.text.replace(/\n[ \t]*/g, "⏎").replace(/[ \t]/g, "\u00a0");
    editor.setDecorations(this.old, edit.range.isEmpty ? [] : [edit.range]);
    editor.setDecorations(this.added, written ? [after(edit.range, written)] : []);
    editor.setDecorations(this.pointer, [after(editor.document.lineAt(cursor).range, hint)]);
  }

  async accept(): Promise<void> {
    const { editor, edit } = this.shown ?? {};
    if (!editor || !edit || edit.version !== editor.document.version) {
      this.clear();
      await commands.executeCommand("tab"); // the key came before VS Code heard that it was gone
    } else if (isAt(editor, edit)) {
      this.clear();
      // VS Code refuses it if the document has changed meanwhile.
      if (await editor.edit((builder) => builder.replace(edit.range, edit.text))) {
        moveTo(editor, new Selection(editor.selection.end, editor.selection.end));
        this.askSoon(0);
      }
    } else {
      moveTo(editor, new Selection(edit.range.end, edit.range.end));
      this.draw();
    }
  }

  dismiss(): void {
    this.clear();
    this.source.dismissEdit();
  }

  dispose(): void {
    this.clear();
    for (const type of [this.old, this.added, this.pointer]) type.dispose();
  }

  private async ask(): Promise<void> {
    const editor = window.activeTextEditor;
    const turn = this.turn;
    const edit = editor?.selections.length === 1 && (await this.source.nextEdit(editor));
    if (!editor || !edit || turn !== this.turn || edit.version !== editor.document.version) return;
    this.shown = { editor, edit };
    await commands.executeCommand("setContext", "foretype.hasNextEdit", true);
    this.draw();
  }
}

function isAt({ selection }: TextEditor, { range }: NextEdit): boolean {
  return range.start.line <= selection.active.line && selection.active.line <= range.end.line;
}

function moveTo(editor: TextEditor, selection: Selection): void {
  editor.selection = selection;
  editor.revealRange(selection, TextEditorRevealType.InCenterIfOutsideViewport);
}

function after({ end }: Range, contentText: string): DecorationOptions {
  return { range: new Selection(end, end), renderOptions: { after: { contentText } } };
}
