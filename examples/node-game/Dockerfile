# Nothing of ours is in this image: in Kubernetes the agent runs beside it.
FROM node:20-slim
WORKDIR /game
COPY package.json game.js ./
RUN npm install --omit=dev
USER node
ENTRYPOINT ["node", "game.js"]
