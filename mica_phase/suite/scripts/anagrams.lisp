;; Finds anagrams among the words of a text: the compiler, hash tables, sorting and strings.
(defun words (line)
  (loop for start = 0 then (1+ end)
        for end = (position #\Space line :start start)
        collect (string-downcase (subseq line start end))
        while end))

(let ((groups (make-hash-table :test 'equal)))
  (loop for line = (read-line *standard-input* nil)
        while line
        do (dolist (word (words line))
             (pushnew word (gethash (sort (copy-seq word) #'char<) groups) :test #'string=)))
  (print (loop for group being the hash-values of groups maximize (length group))))
