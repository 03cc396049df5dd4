/* Caches and exports of format 1. A reader sees such a cache through a query that presents it in
 * today's tables, and the first writer stores what that query gives. */
#ifndef GT_STORE_MIGRATION_H
#define GT_STORE_MIGRATION_H

#include "store/database.h"

/* Inside a transaction on a cache of format 1. Only a writer changes the file. */
gridtune_status gt_open_format_1(gt_database *database);

/* For a winner of an export that names no generation. */
void gt_upgrade_winner(gt_winner_record *winner);

#endif
