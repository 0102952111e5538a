# SPDX-License-Identifier: MIT

install_data('busiest.sh', 'ipc.c', 'totals.py', install_dir: doc_dir / 'examples')
