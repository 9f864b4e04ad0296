#pragma once

#if !defined(_WIN32)
#define ANYMAT_API __attribute__((visibility("default")))
#elif defined(ANYMAT_BUILDING)
#define ANYMAT_API __declspec(dllexport)
#else
#define ANYMAT_API __declspec(dllimport)
#endif
