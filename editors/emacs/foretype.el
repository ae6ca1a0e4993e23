;;; foretype.el --- Code completion as ghost text  -*- lexical-binding: t -*-

;; Eglot gives a buffer one server, so this has its own connection, over Eglot's transport.

(require 'json)
(require 'jsonrpc)
(require 'subr-x)
(require 'url-util)

(defgroup foretype nil "Code completion as ghost text." :group 'completion)
(defface foretype-suggestion '((t :inherit shadow)) "The face of ghost text.")
(defcustom foretype-auto t "Whether to suggest as you type." :type 'boolean)
(defcustom foretype-command
  (let ((file (expand-file-name "installation.json" (file-name-directory (or load-file-name "")))))
    (and (file-exists-p file) (append (alist-get 'command (json-read-file file)) nil)))
  "The server's program and arguments."
  :type '(repeat string))

(defconst foretype--tick-seconds 3)
(defconst foretype--silent-ticks 5)
(defconst foretype--starting-ticks 20)

(defvar foretype-mode)
(defvar foretype--server nil)
(defvar foretype--status nil "The last `foretype/status', or nil until the server has sent one.")
(defvar foretype--pause 1 "Seconds from the server's next exit to its next start.")
(defvar foretype--restart nil "The timer, during that pause.")
(defvar foretype--started nil "Non-nil once the server has answered.")
(defvar foretype--pulse nil "The timer of the next tick.")
(defvar foretype--patience 0 "Ticks that the server may still miss.")
(defvar foretype--roots nil)
(defvar foretype--place nil "The value of `foretype--here' after the last command.")
(defvar foretype--request nil "The parameters of the one request whose answer is wanted.")
(defvar foretype--waiting nil "The id of that request, if it was made by hand.")
(defvar foretype--offer nil "The text before and after point, then the suggestions, oldest first.")
(defvar foretype--choice 0)
(defvar foretype--overlay nil)
(defvar foretype--retry nil "Non-nil if an edit here found the server not ready.")
(defvar-local foretype--sent nil "The server, the URI, and the text above and below point's line.")
(defvar-local foretype--tick nil "The modification count of the text that was sent.")

;;; The server

(defun foretype--say (text) (message "Foretype: %s" text))
(defun foretype--unsay (text) (when (equal (current-message) (format "Foretype: %s" text)) (message nil)))
(defun foretype--ready-p () (plist-get foretype--status :info)) ; also if a setting is bad

(defun foretype--kill ()
  (ignore-errors (kill-process (jsonrpc--process foretype--server))))

(defun foretype--send (function &rest arguments)
  "Emacs cannot write to a suspended server, and one that lacks a message is out of step."
  (condition-case failure (apply function foretype--server arguments)
    (error (when (and foretype--server (eq (process-status (jsonrpc--process foretype--server)) 'run))
             (signal (car failure) (cdr failure)))
           (foretype--kill)
           nil)))

(defun foretype--notify (method &rest params) (foretype--send #'jsonrpc-notify method params))

(defun foretype--set-status (status)
  (let ((old foretype--status) (text (plist-get status :message)))
    (setq foretype--status status)
    (unless (equal text (plist-get old :message))
      (unless (equal (plist-get old :state) "ready") (foretype--unsay (plist-get old :message)))
      (when (equal (plist-get status :state) "error") (foretype--say text)))
    (force-mode-line-update t)
    (with-current-buffer (window-buffer)
      (when (and foretype--retry (foretype--ready-p) (equal foretype--place (foretype--here)))
        (foretype--ask)))))

(defun foretype--stopped (since)
  (when foretype--pulse (cancel-timer foretype--pulse))
  (when (and foretype--started (> (- (float-time) since) 60)) (setq foretype--pause 1))
  (setq foretype--server nil
        foretype--roots nil
        foretype--retry nil
        foretype--waiting nil
        foretype--restart (run-at-time foretype--pause nil
                                       (lambda () ; one that keeps failing waits for a command
                                         (setq foretype--restart nil)
                                         (when (or foretype--retry (< foretype--pause 60))
                                           (foretype--start))))
        foretype--pause (min 60 (* 2 foretype--pause)))
  (foretype--set-status '(:state "error" :message "The server stopped; run `foretype doctor`.")))

(defun foretype--heard (&rest _) (setq foretype--started t foretype--patience foretype--silent-ticks))

(defun foretype--beat ()
  "Kill a server that no longer answers.
Ticks are counted, and each sets the next, so that neither sleep nor a busy Emacs is silence."
  ;; Set first, for a write to a full pipe returns only when a later tick has killed the server.
  (setq foretype--pulse (run-at-time foretype--tick-seconds nil #'foretype--beat))
  (ignore-errors
    ;; Timers also run while Emacs reads from some other process alone.
    (accept-process-output (jsonrpc--process foretype--server) 0 nil 0)
    (cond ((< (setq foretype--patience (1- foretype--patience)) 0) (foretype--kill))
          (foretype--started
           (jsonrpc-async-request foretype--server :foretype/usage (make-hash-table)
                                  :success-fn #'foretype--heard :timeout nil)))))

(defun foretype--start ()
  (setq foretype--started nil
        foretype--patience foretype--starting-ticks
        foretype--pulse (run-at-time foretype--tick-seconds nil #'foretype--beat))
  (let ((since (float-time)) (default-directory (expand-file-name "~/")))
    (condition-case nil
        (jsonrpc-async-request
         (setq foretype--server
               (apply #'make-instance 'jsonrpc-process-connection :name "foretype"
                      :process (make-process :name "foretype" :command foretype-command :noquery t
                                             :connection-type 'pipe :coding 'utf-8-emacs-unix
                                             :stderr (get-buffer-create "*foretype stderr*"))
                      :on-shutdown (lambda (_) (foretype--stopped since))
                      :notification-dispatcher
                      (lambda (_ method params)
                        (when (eq method 'foretype/status) (foretype--set-status params)))
                      ;; The log would keep source text.
                      (if (slot-exists-p 'jsonrpc-connection '-events-buffer-config)
                          '(:events-buffer-config (:size 0))
                        '(:events-buffer-scrollback-size 0))))
         :initialize
         '(:processId nil :rootUri nil :clientInfo (:name "Emacs")
           :capabilities (:general (:positionEncodings ["utf-32"])
                          :textDocument (:inlineCompletion (:dynamicRegistration :json-false))
                          :experimental (:fileStatus t)))
         :timeout 600
         :success-fn (lambda (_)
                       (foretype--heard)
                       (foretype--send #'jsonrpc-notify :initialized (make-hash-table))))
      (error (foretype--stopped since)))))

;;; Documents

(defun foretype--ordinary-p ()
  (and foretype-mode buffer-file-name (not buffer-read-only) enable-multibyte-characters
       (< (buffer-size) 1000000)
       (not (eq buffer-file-coding-system 'no-conversion))
       (not (find-file-name-handler buffer-file-name 'insert-file-contents)))) ; remote, encrypted

(defun foretype--uri (file)
  (concat "file:///" (url-hexify-string (string-remove-prefix "/" (expand-file-name file))
                                        (cons ?/ url-unreserved-chars))))

(defun foretype--text (&optional start end)
  "To the server a stray CR would be a line break, and JSON cannot hold a raw byte."
  (save-restriction
    (widen)
    (replace-regexp-in-string "[\r\x3fff80-\x3fffff]" " "
                              (buffer-substring-no-properties (or start 1) (or end (point-max))))))

(defun foretype--tell (method)
  (when (and foretype--server (eq (car foretype--sent) foretype--server))
    (foretype--notify method :textDocument (list :uri (cadr foretype--sent)))))
(defun foretype--saved () (foretype--tell :textDocument/didSave))
(defun foretype--close () (foretype--tell :textDocument/didClose) (setq foretype--sent nil))

(defun foretype--open (uri)
  (foretype--close)
  (let ((root (locate-dominating-file buffer-file-name ".git")))
    (when (and root (not (member root foretype--roots)))
      (push root foretype--roots)
      (foretype--notify :workspace/didChangeWorkspaceFolders
                        :event `(:added [(:uri ,(foretype--uri root) :name ,root)] :removed []))))
  (let ((language (replace-regexp-in-string "\\(-ts\\)?-mode\\'" "" (symbol-name major-mode))))
    (foretype--notify :textDocument/didOpen
                      :textDocument (list :uri uri :languageId language :version 0
                                          :text (foretype--text)))))

(defun foretype--sync ()
  "Make the server's copy current, and return point as a request names it."
  (save-restriction
    (widen)
    (let* ((uri (foretype--uri buffer-file-name)) (tick (buffer-chars-modified-tick))
           (inhibit-field-text-motion t) (line (1- (line-number-at-pos)))
           (start (line-beginning-position)) (end (line-end-position))
           (sent (list foretype--server uri (foretype--text nil start) (foretype--text end))))
      (cond ((not (and (eq (car foretype--sent) foretype--server) (equal (cadr foretype--sent) uri)))
             (foretype--open uri))
            ((not (eql tick foretype--tick))
             (foretype--notify
              :textDocument/didChange :textDocument (list :uri uri :version tick)
              :contentChanges
              (if (equal (cddr sent) (cddr foretype--sent))
                  `[(:text ,(foretype--text start end)
                     :range (:start (:line ,line :character 0) :end (:line ,line :character 9999999)))]
                `[(:text ,(foretype--text))]))))
      (setq foretype--sent sent foretype--tick tick)
      `(:textDocument (:uri ,uri) :position (:line ,line :character ,(- (point) start))))))

;;; Suggestions

(defun foretype--here () (list (selected-window) (current-buffer) (point) (buffer-chars-modified-tick)))

(defun foretype--can-show-p ()
  (and (foretype--ordinary-p)
       (not (or completion-in-region-mode (bound-and-true-p company-candidates)
                defining-kbd-macro executing-kbd-macro (use-region-p)))
       (memq (bound-and-true-p evil-state) '(nil insert emacs))))

(defun foretype--shown ()
  (and foretype--overlay (equal foretype--place (foretype--here)) (foretype--can-show-p)
       (nth foretype--choice (cddr foretype--offer))))

(defun foretype--hide (&rest _)
  (when foretype--overlay (delete-overlay foretype--overlay))
  (setq foretype--overlay nil))

(defun foretype--fit (text)
  "Scroll to make room for TEXT, and return it with a count in place of lines that have none."
  (let* ((height (floor (window-screen-lines)))
         (margin (min scroll-margin (/ height 4)))
         (width (max 1 (- (window-max-chars-per-line)
                          (if display-line-numbers (+ 2 (line-number-display-width)) 0))))
         (lines (split-string text "\n")) (count (length lines)) (ghost text) (rows nil))
    (while (progn
             (setq rows (apply #'+ (mapcar (lambda (it) (max 1 (ceiling (string-width it) width)))
                                           (split-string (concat (make-string (% (current-column) width) ?\s)
                                                                 ghost)
                                                         "\n"))))
             (and (> rows (- height margin)) (cdr lines)))
      (setq lines (butlast lines)
            ghost (format "%s [+%d more]" (string-join lines "\n") (- count (length lines)))))
    (save-excursion
      (vertical-motion (min 0 (- rows height)))
      (when (> (point) (window-start)) (set-window-start nil (point) t)))
    ghost))

(defun foretype--show (texts choice)
  (foretype--hide)
  (setq foretype--offer `(,(foretype--text nil (point)) ,(foretype--text (point)) ,@texts)
        foretype--choice choice)
  ;; The cursor cannot stand on a line break.
  (let ((ghost (propertize (replace-regexp-in-string "\\`\n" " \n" (foretype--fit (nth choice texts)))
                           'face 'foretype-suggestion)))
    (setq foretype--overlay (make-overlay (point) (point)))
    (put-text-property 0 1 'cursor 1 ghost)
    (overlay-put foretype--overlay 'window (selected-window))
    (overlay-put foretype--overlay 'after-string ghost)))

(defun foretype--rest ()
  "What is left of the suggestion, if the only change is that its start was typed."
  (when foretype--offer
    (let ((whole (concat (car foretype--offer) (nth foretype--choice (cddr foretype--offer))))
          (before (foretype--text nil (point))))
      (and (< (length (car foretype--offer)) (length before) (length whole))
           (string-prefix-p before whole) (equal (cadr foretype--offer) (foretype--text (point)))
           (substring whole (length before))))))

;; A message from the server is handled in any buffer.
(defun foretype--answered (params by-hand shown items)
  (with-current-buffer (window-buffer)
    (when (and (eq params foretype--request) (equal foretype--place (foretype--here)))
      (setq foretype--request nil foretype--waiting nil)
      (when by-hand (message nil))
      (cond ((not (foretype--can-show-p)))
            ((> (length items) 0)
             (foretype--show `(,@shown ,(plist-get (aref items 0) :insertText)) (length shown)))
            (shown (foretype--show shown 0) (foretype--say "There is no other suggestion."))
            ((not by-hand))
            ((plist-get foretype--status :reason) (foretype--say (plist-get foretype--status :reason)))
            ((equal (plist-get foretype--status :state) "ready")
             (foretype--say "There is no suggestion here."))
            (t (foretype--say (plist-get foretype--status :message)))))))

(defun foretype--ask (&optional by-hand shown)
  "Ask for a suggestion, or for one that is not among the texts SHOWN."
  (setq foretype--retry (and foretype-auto (not (foretype--ready-p))))
  (cond
   ((not (foretype--can-show-p))
    (when by-hand (foretype--say "There are no suggestions in this buffer or state.")))
   ((not (foretype--ready-p))
    (when by-hand (foretype--say (or (plist-get foretype--status :message) "Starting."))))
   (t (let* ((params (append (foretype--sync) (if shown `(:shown ,(vconcat shown))
                                                `(:context (:triggerKind ,(if by-hand 1 2))))))
             (fail (lambda (&rest _) (foretype--answered params by-hand shown nil))))
        (setq foretype--request params foretype--place (foretype--here))
        (when by-hand (foretype--say "Waiting for the model..."))
        (let ((sent (foretype--send
                     #'jsonrpc--async-request-1 ; the public function keeps the id to itself
                     (if shown :foretype/alternative :textDocument/inlineCompletion) params
                     :success-fn (lambda (items) (foretype--answered params by-hand shown items))
                     :error-fn fail :timeout 600 :timeout-fn fail)))
          (setq foretype--waiting (and by-hand foretype--request (car sent))))))))

(defun foretype-dismiss ()
  "Hide the suggestion, and wait for none."
  (interactive)
  (foretype--hide)
  (when foretype--waiting
    (foretype--unsay "Waiting for the model...")
    (foretype--notify :$/cancelRequest :id foretype--waiting))
  (setq foretype--offer nil foretype--request nil foretype--waiting nil foretype--retry nil))

(defun foretype--follow ()
  "Shorten or drop the suggestion; after an edit, ask for the next."
  (with-demoted-errors "Foretype: %S"   ; Emacs removes a hook that fails
    (let* ((old foretype--place) (here (setq foretype--place (foretype--here)))
           (edited (and (eq (nth 1 old) (nth 1 here)) (not (eql (nth 3 old) (nth 3 here))))))
      (when (and (foretype--ordinary-p) (not (or foretype--server foretype--restart)))
        (foretype--start))
      (cond ((or (eq this-command 'keyboard-quit) (not (foretype--can-show-p))) (foretype-dismiss))
            ((not (equal old here))
             (let ((rest (and edited (foretype--rest))))
               (foretype-dismiss)
               (cond (rest (foretype--show (list rest) 0))
                     ((and edited foretype-auto) (foretype--ask)))))))))

(defun foretype--rested ()
  (when (and (foretype--ready-p) (foretype--ordinary-p) (not foretype--request))
    (apply #'foretype--notify :foretype/cursor (foretype--sync))))

;;; Commands

(defun foretype-accept (&optional part)
  "Insert the suggestion, or its start that matches the regular expression PART."
  (interactive)
  (when-let* ((text (foretype--shown)))
    (insert (if (and part (string-match part text)) (match-string 0 text) text))))

(defun foretype-accept-word ()
  "Insert the suggestion's next word."
  (interactive)
  (foretype-accept "\\`[ \t\n]*\\(?:[[:alnum:]_]+\\|[^[:alnum:]_ \t\n]+\\)"))

(defun foretype-accept-line ()
  "Insert the suggestion's next line."
  (interactive)
  (foretype-accept "\\`[ \t\n]*.*"))

(defun foretype-suggest ()
  "Ask for a suggestion, with no threshold or deadline."
  (interactive)
  (foretype--ask t))

(defun foretype-next ()
  "Show the next suggestion for this place."
  (interactive)
  (when (foretype--shown)
    (let ((texts (cddr foretype--offer)) (next (1+ foretype--choice)))
      (if (nth next texts) (foretype--show texts next) (foretype--ask t texts)))))

(defun foretype-previous ()
  "Show the previous suggestion for this place."
  (interactive)
  (when (foretype--shown)
    (let ((texts (cddr foretype--offer)))
      (foretype--show texts (mod (1- foretype--choice) (length texts))))))

(defun foretype-snooze (minutes)
  "Suggest nothing for MINUTES; 0 ends the pause."
  (interactive "nSnooze for minutes: ")
  (unless (foretype--ready-p) (user-error "Foretype is not ready"))
  (foretype--send #'jsonrpc-async-request :workspace/executeCommand
                  `(:command "foretype.snooze" :arguments [,minutes]) :success-fn #'ignore))

(defvar foretype-mode-map
  (let ((map (make-sparse-keymap)))
    (pcase-dolist (`(,key ,command ,graphic)
                   '(("TAB" foretype-accept) ("<tab>" foretype-accept) ("C-g" foretype-dismiss)
                     ("M-<right>" foretype-accept-word) ("M-<down>" foretype-accept-line)
                     ;; In a terminal, every arrow key starts as M-[ does.
                     ("M-]" foretype-next) ("M-[" foretype-previous t)))
      (let ((filter (lambda (it)
                      (and (or (foretype--shown) (and foretype--waiting (eq it 'foretype-dismiss)))
                           (or (not graphic) (display-graphic-p)) it))))
        (define-key map (kbd key) `(menu-item "" ,command :filter ,filter))))
    (define-key map (kbd "M-\\") #'foretype-suggest)
    map)
  "All keys but one are bound only while a suggestion shows or is awaited.")

(defvar foretype--idle-timer (run-with-idle-timer 0.3 t #'foretype--rested))
(add-hook 'post-command-hook #'foretype--follow) ; global, to see a buffer being left

(define-minor-mode foretype-mode
  "Show Foretype's suggestions as ghost text."
  :lighter (:eval (format " Ft%s" (pcase (plist-get foretype--status :state)
                                    ((or "ready" 'nil) "") (state (concat ":" state)))))
  (pcase-dolist (`(,hook ,function)
                 '((after-change-functions foretype--hide) (after-save-hook foretype--saved)
                   (kill-buffer-hook foretype--close) (change-major-mode-hook foretype--close)))
    (if foretype-mode (add-hook hook function nil t) (remove-hook hook function t)))
  (unless foretype-mode (foretype--close)))

(define-globalized-minor-mode global-foretype-mode foretype-mode
  (lambda () (when buffer-file-name (foretype-mode))))

(provide 'foretype)
;;; foretype.el ends here
