;; Replaces, fills and sorts the text of the current buffer.
(while (re-search-forward "\\<\\(\\w+\\)ng\\>" nil t)
  (replace-match "\\1ing"))
(fill-region (point-min) (point-max))
(sort-lines nil (point-min) (point-max))
(princ (count-words (point-min) (point-max)))
