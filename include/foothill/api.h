#pragma once

// Marks what a shared libfoothill exports. Every other symbol of it is hidden.
#define FOOTHILL_API __attribute__((visibility("default")))
