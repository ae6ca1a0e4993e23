;; -*- no-byte-compile: t; lexical-binding: t -*-
(define-package "foretype" "1" "Code completion as ghost text" '((emacs "28.1")))
