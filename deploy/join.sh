# join.sh NAME QUARTER: a site of docker-compose.yml takes its quarter of the sample, joins, and mails its card.
set -eu
if [ ! -f site.toml ]; then
  python "$(dirname "$0")/quarter.py" "$2" digits.npz
  fedseal join ../mail/invite.toml --name "$1" --data digits.npz
fi
cp card.toml "../mail/$1.card.toml"
