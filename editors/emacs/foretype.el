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

(defvar foretype-mode)
(defvar foretype--server nil)
(defvar foretype--status nil "The last `foretype/status', or nil until the server has sent one.")
(defvar foretype--pause 1 "Seconds from the server's next exit to its next start.")
(defvar foretype--restart nil "The timer, during that pause.")
(defvar foretype--roots nil)
(defvar foretype--place nil "The value of `foretype--here' after the last command.")
(defvar foretype--request nil "The parameters of the one request whose answer is wanted.")
(defvar foretype--offer nil "The text before and after point, then the suggestions, oldest first.")
(defvar foretype--choice 0)
(defvar foretype--overlay nil)
(defvar foretype--retry nil "Non-nil if an edit here found the server not ready.")
(defvar-local foretype--sent nil "The server, the URI, and the text above and below point's line.")
(defvar-local foretype--tick nil "The modification count of the text that was sent.")

;;; The server

(defun foretype--say (text) (message "Foretype: %s" text))
(defun foretype--notify (method &rest params) (jsonrpc-notify foretype--server method params))
(defun foretype--ready-p () (member (plist-get foretype--status :state) '("ready" "off")))

(defun foretype--set-status (status)
  (let ((old foretype--status) (text (plist-get status :message)))
    (setq foretype--status status)
    (when (and (equal (plist-get status :state) "error") (not (equal text (plist-get old :message))))
      (foretype--say text))
    (force-mode-line-update t)
    (with-current-buffer (window-buffer)
      (when (and foretype--retry (foretype--ready-p) (equal foretype--place (foretype--here)))
        (foretype--ask)))))

(defun foretype--stopped (since)
  (when (> (- (float-time) since) 60) (setq foretype--pause 1))
  (setq foretype--server nil
        foretype--roots nil
        foretype--retry nil
        foretype--restart (run-at-time foretype--pause nil
                                       (lambda () ; the next command starts it, unless an edit waits
                                         (setq foretype--restart nil)
                                         (when foretype--retry (foretype--start))))
        foretype--pause (min 60 (* 2 foretype--pause)))
  (foretype--set-status '(:state "error" :message "The server stopped; run `foretype doctor`.")))

(defun foretype--start ()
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
         :success-fn (lambda (_) (jsonrpc-notify foretype--server :initialized (make-hash-table))))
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

(defun foretype--show (texts choice)
  (foretype--hide)
  (setq foretype--offer `(,(foretype--text nil (point)) ,(foretype--text (point)) ,@texts)
        foretype--choice choice
        foretype--overlay (make-overlay (point) (point)))
  ;; The cursor cannot stand on a line break.
  (let ((ghost (propertize (replace-regexp-in-string "\\`\n" " \n" (nth choice texts))
                           'face 'foretype-suggestion)))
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
      (setq foretype--request nil)
      (when by-hand (message nil))
      (cond ((not (foretype--can-show-p)))
            ((> (length items) 0)
             (foretype--show `(,@shown ,(plist-get (aref items 0) :insertText)) (length shown)))
            (shown (foretype--show shown 0) (foretype--say "There is no other suggestion."))
            ((not by-hand))
            ((equal (plist-get foretype--status :state) "ready")
             (foretype--say (or (plist-get foretype--status :reason) "There is no suggestion here.")))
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
        (jsonrpc-async-request
         foretype--server (if shown :foretype/alternative :textDocument/inlineCompletion) params
         :success-fn (lambda (items) (foretype--answered params by-hand shown items))
         :error-fn fail :timeout 600 :timeout-fn fail)))))

(defun foretype-dismiss ()
  "Hide the suggestion, and wait for none."
  (interactive)
  (foretype--hide)
  (setq foretype--offer nil foretype--request nil foretype--retry nil))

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
  (jsonrpc-async-request foretype--server :workspace/executeCommand
                         `(:command "foretype.snooze" :arguments [,minutes]) :success-fn #'ignore))

(defvar foretype-mode-map
  (let ((map (make-sparse-keymap)))
    (pcase-dolist (`(,key ,command ,graphic)
                   '(("TAB" foretype-accept) ("<tab>" foretype-accept) ("C-g" foretype-dismiss)
                     ("M-<right>" foretype-accept-word) ("M-<down>" foretype-accept-line)
                     ;; In a terminal, every arrow key starts as M-[ does.
                     ("M-]" foretype-next) ("M-[" foretype-previous t)))
      (let ((filter (lambda (it) (and (foretype--shown) (or (not graphic) (display-graphic-p)) it))))
        (define-key map (kbd key) `(menu-item "" ,command :filter ,filter))))
    (define-key map (kbd "M-\\") #'foretype-suggest)
    map)
  "All keys but one are bound only while a suggestion shows.")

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
