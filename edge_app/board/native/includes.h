/* The headers that cffi reads, with what they need before them. */
#include <stddef.h>
#include <stdint.h>

#include "ert.h"
#include "round.h"
#include "driver.h"
