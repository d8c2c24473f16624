connections:
  shop:
    engine: postgres
    url: ${SHOP_URL}
