/* The set of live memory objects and samplers. A kernel from a vendor's binary may say nothing about its arguments, and
 * then only this tells a handle from a number. */
#pragma once

#include "core/object.h"

/* During discovery. Until then the set stays empty, at no cost. */
void handles_start_tracking(void);
/* Both ignore objects of other types. */
void handles_add(struct object *object);
void handles_remove(struct object *object);
/* `candidate` may be any value. */
bool handle_is_live(const void *candidate, enum object_type type);
