// Joins a stock sanitizer's runtime to the fork server.
#pragma once

#include "child/server/server.h"

extern bool stock_has_snapshot;
