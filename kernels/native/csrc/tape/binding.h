/* Tapes as Python sees them. `_native.pyi` says what each function does. */
#ifndef OPREG_TAPE_BINDING_H
#define OPREG_TAPE_BINDING_H

#include "../arrays.h"

/* Adds the functions, and the names of the engines, opcodes, types and formats. False with an exception set. */
bool add_tapes(PyObject *module);

#endif
