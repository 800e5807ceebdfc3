# A Streaming reducer that counts the records of each key.
BEGIN { FS = OFS = "\t" }
# Appending "" makes the comparison one of text, so that 1 and 1.0 stay apart.
{ key = $1 "" }
count && key != previous { print previous, count; count = 0 }
{ previous = key; count++ }
END { if (count) print previous, count }
