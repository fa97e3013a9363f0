/* Stands in for libGL, with a display and a context that are always current. __init__.py has the same values. */

void *glXGetCurrentDisplay(void) { return (void *)0xD15B1A; }

void *glXGetCurrentContext(void) { return (void *)0xC0E7E7; }
