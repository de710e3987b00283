#!/usr/bin/env bash
# Each installed header is valid C99 and C++11, and every link name has every function declared.
set -euo pipefail
cd "$1"

headers=$(find include/acl include/aclnn include/aclnnop -name '*.h')
for header in $headers; do
  for language in "c -std=c99" "c++ -std=c++11"; do
    printf '#include "%s"\nint main(void) { return 0; }\n' "$header" |
      cc -x $language -Wall -Wextra -pedantic -Werror -fsyntax-only -
  done
done

# A program may call in from atexit or a static's destructor, so the library must destroy nothing.
if nm -D --undefined-only lib64/libfoothill_aclnn.so | grep -E '__cxa_(thread_)?atexit'; then
  echo "the library has a static with a destructor" && exit 1
fi

declared=$(grep -ohE '\b[aA]cl[A-Za-z0-9]+\(' $headers | tr -d '(' | sort -u)
for name in ascendcl acl_rt nnopbase opapi opapi_nn opapi_math cust_opapi; do
  diff <(echo "$declared") <(nm -D --defined-only "lib64/lib$name.so" | cut -d' ' -f3 | sort)
done
