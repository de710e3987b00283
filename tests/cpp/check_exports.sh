#!/usr/bin/env bash
# Usage: check_exports.sh LIBRARY INCLUDE_FOLDER SOVERSION
# The functions and classes that a shared libfoothill exports must be those that its headers mark.
set -euo pipefail

marked() {
  cat "$1"/foothill/*.h "$1"/foothill/ops/*.h | tr '\n' ' ' |
    grep -oP 'class FOOTHILL_API \K\w+|(?<!class |define )FOOTHILL_API [^(;]*?\b\K\w+(?=\()'
}

exported() {
  nm --dynamic --defined-only --demangle --format=just-symbols "$1" |
    sed -E 's/^([a-z ]+ for )?foothill::(\w+).*/\2/'
}

# Outside a class, whatever a hand-written header declares with parentheses is a function.
if grep -P '^(?!FOOTHILL_API|inline |constexpr |template )\w[^=/]*\(' "$2"/foothill/*.h; then
  echo 'These functions need FOOTHILL_API.'
  exit 1
fi

# A class with only inline members, such as CudaError in a build without CUDA, may have no symbol.
unmarked=$(comm -13 <(marked "$2" | sort -u) <(exported "$1" | sort -u))
missing=$(comm -23 <(marked "$2" | grep '^[a-z]' | sort -u) <(exported "$1" | sort -u))
if [ -n "$unmarked$missing" ]; then
  printf 'Exported but not public:\n%s\nPublic but not exported:\n%s\n' "$unmarked" "$missing"
  exit 1
fi
readelf --dynamic "$1" | grep --fixed-strings ".so.$3]" | grep SONAME
