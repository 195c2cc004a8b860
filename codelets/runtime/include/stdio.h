// Formatted output. What is printed goes to the host's standard output.
#pragma once
#include <stdarg.h>
#include <stddef.h>

#define EOF (-1)

__IPU_BEGIN_C
int printf(const char *__restrict, ...);
int vprintf(const char *__restrict, va_list);
int sprintf(char *__restrict, const char *__restrict, ...);
int snprintf(char *__restrict, size_t, const char *__restrict, ...);
int vsnprintf(char *__restrict, size_t, const char *__restrict, va_list);
int puts(const char *);
int putchar(int);
// libc++ needs the name. A tile has no files.
int remove(const char *);
__IPU_END_C
