#pragma once

// `run` needs the state of a vertex on a word boundary.
#define WORKER_ALIGN alignas(4)
