# Writes the bytes of INPUT to OUTPUT as the C array SYMBOL. See blockpipe_embed_file().
file(READ "${INPUT}" digits HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," characters "${digits}")
file(WRITE "${OUTPUT}" "const char ${SYMBOL}[] = {${characters} 0};\n")
