// What both interposers share. Each calls the real library, and then queues the arithmetic that
// the launched kernel would have done.
#pragma once

#include "core/call.h"

// The main kernel that the runtime has launched since this was last set to null.
extern const char *launched_kernel;

// The real library's function of the same name and type as the one in which this stands.
#define REAL(function) ((__typeof__(&function))real_function(#function))
void *real_function(const char *name);

// Queues the call's arithmetic. False if its operands are not all in the device's memory.
bool supply_result(Call call, void *stream);
