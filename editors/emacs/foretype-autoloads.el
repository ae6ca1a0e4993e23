;; Emacs loads this before the init file, which can undo it.  -*- lexical-binding: t -*-
(add-to-list 'load-path (directory-file-name (file-name-directory load-file-name)))
(require 'foretype)
(global-foretype-mode)
