#!/bin/sh
# For cron. Reports go after 30 days, and the lines that count jobs after a year.
find "${1:-/var/spool/cudiag}" -mindepth 2 -maxdepth 2 \( -type d -mtime +30 -o -mtime +365 \) -execdir rm -rf -- {} +
