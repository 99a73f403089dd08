# Foundry's own build of Anvil, as the lock file pins it.
FROM node:20-slim AS foundry
WORKDIR /foundry
COPY contracts/package.json contracts/package-lock.json ./
RUN npm ci --ignore-scripts && install -m 755 node_modules/@foundry-rs/anvil-linux-*/bin/anvil .

FROM python:3.11-slim
COPY --from=foundry /foundry/anvil /usr/local/bin/

# curl is for health checks.
RUN apt-get update && apt-get install --yes --no-install-recommends curl && rm -rf /var/lib/apt/lists/*

WORKDIR /srv/fedseal
COPY constraints.txt .
# Set it to PyTorch's index of CPU builds for an image that is gigabytes smaller.
ARG PIP_EXTRA_INDEX_URL
RUN pip install --no-cache-dir --constraint constraints.txt torch torchvision

COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt ".[dp,s3]"

# A new volume takes the owner and mode of the folder that it is mounted on.
RUN useradd --uid 1000 --no-create-home --home-dir /srv/home fedseal \
    && install --directory --owner fedseal --group fedseal --mode 700 /srv/home /srv/mail
USER fedseal
WORKDIR /srv/home
CMD ["fedseal", "node"]
