// Device times, from CUPTI's activity API.
#pragma once

void start_times();
void flush_times();
