/* How `weft run` and `weft serve --job` talk. The key is the first line of the server's input, and the end of that
 * input stops it. It answers with one line: the mark, its port or 0 if it failed, and under Slurm its node's number and
 * name. */
#pragma once

#define JOB_MARK "weft-job-1 "
